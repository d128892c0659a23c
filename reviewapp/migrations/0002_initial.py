import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('reviewapp', '0001_initial'),
        ('sealing', '0001_initial'),
    ]

    operations = [
        migrations.AddField(
            model_name='keyedrequest',
            name='workspace',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='sealing.workspace'),
        ),
    ]
